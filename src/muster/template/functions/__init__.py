"""The functions that templates call. Each module holds a table of them, and `registry` joins the tables."""
