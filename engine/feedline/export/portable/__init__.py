"""What the targets that do without Feedline share."""
