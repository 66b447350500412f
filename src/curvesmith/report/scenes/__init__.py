"""What a picture shows, apart from how it is drawn."""
