# German-Lower Sorbian from WMT22, with only 5,000 of its pairs. `text` learns from those alone, and
# `semi_supervised` also from Lower Sorbian text and German-Upper Sorbian pairs.

experiments:
  - {corpus: sorbian-de-dsb, systems: [text, semi_supervised]}

sample: 5000
systems:
  semi_supervised: {bpe: {merges: 6000}, training: {max_updates: 8000}}
