from egzsl_daemon.cli.app import main

main()
