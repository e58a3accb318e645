"""The release's number. The package's metadata is made from it."""

VERSION = "0.2.0"
