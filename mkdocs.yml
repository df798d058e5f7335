site_name: medalist
site_dir: build/manual
theme: { name: readthedocs, highlightjs: false }
use_directory_urls: false
strict: true
validation:
  links:
    anchors: warn
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/api/hook.py]
markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/api/examples.py]
            filters: ["!^_"]
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members_order: source
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }

nav:
  - index.md
  - Guides:
      - guides/first-run.md
      - guides/add-a-feature.md
      - guides/overnight.md
      - guides/team.md
      - guides/forecasting.md
      - text.md
      - code-competitions.md
      - guides/notebooks.md
      - guides/kaggle.md
  - Rules:
      - settings.md
      - files.md
      - input.md
      - metrics.md
      - folds.md
      - features.md
      - feature-library.md
      - learners.md
      - models.md
      - ensembles.md
      - report.md
      - team.md
      - clusters.md
      - formats.md
  - API:
      - api/project.md
      - api/competition.md
      - api/splitter.md
      - api/feature.md
      - api/model.md
      - api/ensemble.md
  - About:
      - benchmarks.md
      - architecture.md
