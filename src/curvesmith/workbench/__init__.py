"""The workbench: a page that fills in the `fit` command, and shows its answer as one types."""
