"""Models with a pedigree: alone, or joined with genotypes in a single step."""
