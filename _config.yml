title: "wordcues: how listeners find words in speech"
author: The wordcues maintainers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", _build, lib, tests, tools, benchmarks, results, lab, extra]

# papermill executes the chapters; `make book` hands their executed copies to Jupyter Book.
execute:
  execute_notebooks: "off"

bibtex_bibfiles: [book/references.bib]

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

sphinx:
  recursive_update: true
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx-mathjax-offline
  local_extensions:
    sphinx_hooks: tools
  config:
    language: en
    default_role: code
    myst_heading_anchors: 3
    math_numfig: false  # each chapter numbers its own equations
    nb_merge_streams: true
    bibtex_reference_style: author_year
    autodoc_member_order: bysource
    autodoc_default_options: {members: true, no-value: true, exclude-members: model_config}
    autodoc_typehints: none  # expanded aliases are unreadable; the docstrings give the shapes
    autodoc_preserve_defaults: true
    add_module_names: false
    toc_object_entries: false
    napoleon_use_ivar: true
    # Types in docstrings belong to other projects, whose inventories an offline build lacks.
    nitpick_ignore_regex: [["py:.*", ".*"]]
    html_static_path: [book/_static]
    html_css_files: [wordcues.css]
    html_js_files: [tables.js, site.js, knobs.js]
    html_extra_path: [extra]  # figures' files, notebooks and sounds; see tools/render.py
    html_search_scorer: book/_static/scorer.js
    html_copy_source: false
    html_title: wordcues
    html_theme_options:
      navbar_persistent: []  # else there are two search boxes, and a phone has no menu
      use_download_button: false
