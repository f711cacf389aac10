"""The deployment as a whole: its models, its workers, its backlogs and its bucket."""
