# Grades recordings. Run it with: promptfoo eval
# With EVAL_MODEL set, that model reads each one (see model.mjs). Without, a rule checks that it ran to its end.
# Keep captured text inside `recording`: promptfoo runs a plain string variable as a template.
description: Recorded agent sessions
prompts:
  - "{{ recording | dump }}"
providers:
  - echo
defaultTest:
  assert:
    - type: javascript
      value: file://promptfoo.mjs:gradesRecording
tests:
