"""`studiolo import`: makes a project of what Jitterbit Design Studio has exported. It connects to and runs nothing."""
