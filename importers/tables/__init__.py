"""Any file or pandas object as a header and columns of text, numbers and dates."""
