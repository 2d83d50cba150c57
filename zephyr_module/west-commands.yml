west-commands:
  - file: plugin/west_command.py
    commands:
      - name: flashforest
        class: Flashforest
        help: verify, report on or train the application's forests
