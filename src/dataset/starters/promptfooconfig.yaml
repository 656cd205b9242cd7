# A starting point. Run it with: promptfoo eval
# The echo provider returns the recording as JSON, so assertions grade it with no model.
# Keep captured text inside `recording`: promptfoo runs a plain string variable as a template.
description: Recorded agent sessions
prompts:
  - "{{ recording | dump }}"
providers:
  - echo
defaultTest:
  assert:
    - type: is-json
tests:
