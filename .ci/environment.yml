channels:
  - conda-forge
dependencies:
  - python=3.13
  - celery=5.6.3
  - kombu=5.6.2
  - stomp.py=8.2.0
  - pytest=9.1
  - mypy=1.20
  - ruff=0.16
  - golangci-lint=2.12
  - shellcheck=0.11
