site_name: grantfree
site_dir: build/site
use_directory_urls: false  # So that the pages can be opened from the disk.
strict: true

theme:
  name: readthedocs
extra_css: [site.css]

nav:
  - Overview: README.md
  - Tutorial: tutorial.md
  - Manual:
      - Scenarios: scenarios.md
      - Receivers: receivers.md
      - Theory: theory.md
      - Simulations: simulations.md
      - Plots: plots.md
      - Networks: networks.md
      - Real channels: channels.md
      - PRACH: prach.md
      - Millions of devices: many-devices.md
      - Files and the command: files.md
      - Embedding in C++: embedding.md
      - Performance: performance.md
  - API reference:  # docs/hooks.py generates these pages.
      - reference/grantfree.md
      - reference/grantfree.scenarios.md
      - reference/grantfree.covariance.md
      - reference/grantfree.pilots.md
      - reference/grantfree.signatures.md
      - reference/grantfree.theory.md
      - reference/grantfree.simulation.md
      - reference/grantfree.plot.md
      - reference/grantfree.files.md
      - reference/cpp.md
  - Development:
      - How the receiver works: algorithms.md
      - How the theory works: theory-methods.md
      - Architecture and contributing: contributing.md
      - Changelog: CHANGELOG.md

hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false  # The sources suffice, so nothing has to be compiled.
            filters: ["!^_", "^__call__$"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
