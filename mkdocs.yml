site_name: causaldsl
site_description: A compiler for causal models
site_dir: build/site
use_directory_urls: false  # So that the site opens from a folder, with no server.
hooks: [docs/tools/mkdocs_hooks.py]
exclude_docs: |
  /tools/
theme:
  name: readthedocs
  highlightjs: false  # It would come from the network; Pygments colours the code instead.
  navigation_depth: 2
extra_css: [site.css, pygments.css]
markdown_extensions:
  - attr_list
  - def_list
  - codehilite: {guess_lang: false}
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - README.md
  - Guide:
      - guide/tutorial.md
      - guide/model.md
      - guide/editing.md
      - guide/identify.md
      - guide/estimate.md
      - guide/discover.md
      - guide/simulate.md
      - guide/time.md
      - guide/loops.md
      - guide/report.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - reference/catalogue.md
      - reference/limits.md
      - reference/language.md
      - reference/tables.md
      - reference/formats.md
      - reference/json.md
      - reference/documents.md
      - reference/drawing.md
      - reference/installation.md
      - reference/gpu.md
  - Methods on models:
      - reference/graphs.md
      - reference/adjustment.md
      - reference/identification.md
      - reference/missing-data.md
      - reference/refusals.md
      - reference/equations.md
      - reference/simulation.md
      - reference/time.md
      - reference/loops.md
  - Methods on a model and data:
      - reference/estimators.md
      - reference/instruments.md
      - reference/intervals.md
      - reference/overlap.md
      - reference/bounds.md
      - reference/fitting.md
      - reference/formulas.md
      - reference/falsification.md
  - Methods of discovery:
      - reference/discovery.md
      - reference/preparation.md
      - reference/independence.md
      - reference/constraint-based.md
      - reference/score-based.md
      - reference/permutation-based.md
      - reference/lingam.md
      - reference/latent-lingam.md
      - reference/additive-noise.md
      - reference/continuous.md
      - reference/continuous-admg.md
      - reference/series.md
      - reference/experiments.md
      - reference/cyclic-search.md
      - reference/stability.md
  - Validation and performance:
      - Overview: validation/README.md
      - validation/estimation.md
      - validation/discovery.md
      - validation/independence.md
      - validation/performance.md
  - Project:
      - changelog.md
      - architecture.md
