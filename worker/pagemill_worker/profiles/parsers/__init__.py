"""The formats that models answer in, and the one markdown that they all become."""
