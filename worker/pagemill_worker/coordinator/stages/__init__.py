"""A job's steps around its pages: fetch and split before them, assemble after."""
