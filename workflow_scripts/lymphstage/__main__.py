from lymphstage.cli.main import main

main()
