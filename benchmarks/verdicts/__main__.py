from benchmarks.verdicts.audit import main

if __name__ == "__main__":
    main()
