# Sends recorded requests to a model, and holds its answers against the recording.
# Run it with: EVAL_MODEL=NAME promptfoo eval
# The provider is model.mjs. Any other can take its place, but is not given each step's tools.
# Keep captured text inside `request` and `reference`: promptfoo runs a plain string variable as a template.
description: Recorded requests
prompts:
  - "{{ request.messages | dump }}"
providers:
  - file://promptfoo.mjs
defaultTest:
  assert:
    - type: javascript
      value: file://promptfoo.mjs:matchesRecording
tests:
