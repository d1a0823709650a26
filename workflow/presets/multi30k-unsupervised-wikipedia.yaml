# The paper's own setting: its full-size model, from fastText's Wikipedia vectors, which are a
# download of several GB for each language. It needs a GPU.

experiments:
  - {corpus: multi30k-en-fr, systems: [unsupervised_paper], seeds: [1]}

tokenising: {tokeniser: moses, lowercase: true}
vectors: {wikipedia: true}
alignment: {method: gan, words: 20000, gan_steps: 30000}
training: {max_epochs: 24, batch_tokens: 1024, learning_rate: 0.0003} # about 32 sentences a side
score_steps: true
