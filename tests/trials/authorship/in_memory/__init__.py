"""The same days, on one file and with no mount or git, which takes a hundredth of the time."""
