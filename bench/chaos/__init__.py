"""Pages through a whole Pagemill while its parts are killed, stopped and frozen."""
