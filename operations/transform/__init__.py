"""The step `transform`, and the script functions of mappings."""
