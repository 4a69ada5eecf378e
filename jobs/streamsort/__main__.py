from streamsort.cli.main import main

main()
