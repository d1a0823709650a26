"""Translation from monolingual text alone (Lample et al., 2018)."""
