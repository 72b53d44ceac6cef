"""Commands that bring traffic in, or take results out."""
