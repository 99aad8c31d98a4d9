site_name: dialoggraph
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
hooks: [docs/site_hooks.py]
exclude_docs: |
  site_hooks.py
  __pycache__/
validation:
  anchors: warn
  omitted_files: warn
not_in_nav: |
  dialoggraph/
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            heading_level: 3
            docstring_options: { warnings: false }
nav:
  - Home: README.md
  - Your photos: [chat.md, find.md, app.md]
  - Research: [guide.md, extending.md, photobook.md, guesswhich.md, language-models.md, plots.md]
  - Files: [formats.md, photos.md, download.md]
  - Methods and results: [methods.md, mrf.md, results.md, results-guesswhich.md, speed.md]
  - Reference: [reference.md, api.md, architecture.md, CONTRIBUTING.md, CHANGELOG.md]
