# Snakemake applies this to every run, so that the same command resumes one that was killed.

rerun-incomplete: true
nolock: true # its lock outlives a killed run. Ours, on the results folder, does not.
rerun-triggers: [mtime, params] # the others would rerun finished work for a moved data file
