"""What is kept on disk. Every file carries a format version."""
