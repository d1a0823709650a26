"""Moving models between this project and fairseq."""
