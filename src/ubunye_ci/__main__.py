from ubunye_ci.cli import main

main()
