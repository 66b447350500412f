"""Where rows come from: tables of named columns, and the blocks that solvers pass over."""
