"""The one account of what each command did to each file, and of who wrote each line."""
