format: jb-book
root: book/index
parts:
  - caption: Findings
    chapters:
      - file: notebooks/scorecard
      - file: book/decisions
      - file: book/verdicts
  - caption: I. Silent gaps
    chapters:
      - file: notebooks/synthesizer
      - file: notebooks/acoustic_events
      - file: notebooks/udla
      - file: notebooks/gap_effect
      - file: notebooks/gap_robustness
      - file: notebooks/syllable_network
      - file: notebooks/real_voices
      - file: book/take_part
  - caption: II. Syllable duration
    chapters:
      - file: notebooks/embedded_words
      - file: notebooks/simulation_3
      - file: notebooks/simulation_4
      - file: notebooks/priming
      - file: notebooks/duration_robustness
  - caption: III. Beyond the papers
    chapters:
      - file: notebooks/other_languages
      - file: notebooks/larger_lexicon
      - file: notebooks/duration_from_sound
  - caption: IV. Your own materials
    chapters:
      - file: notebooks/your_language
      - file: notebooks/your_recordings
      - file: notebooks/your_lexicon
  - caption: Manual
    chapters:
      - file: book/running
      - file: book/sweeps
      - file: book/files
      - file: book/language_format
      - file: book/planning
      - file: book/human_data
      - file: book/lexicon_format
      - file: book/learners
      - file: book/speed
      - file: book/api
      - file: book/glossary
      - file: book/references
