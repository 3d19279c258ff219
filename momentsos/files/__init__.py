"""Reading and writing any file safely: text, whole-or-nothing output, archives and journals."""
