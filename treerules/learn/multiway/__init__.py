"""ID3, C4.5 and CHAID: trees whose splits have any number of branches."""
