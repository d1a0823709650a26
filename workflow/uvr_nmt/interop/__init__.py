"""Working with other translation toolkits."""
