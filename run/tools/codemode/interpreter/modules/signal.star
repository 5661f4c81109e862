"""The numbers of the signals that are the same on every POSIX system, for os.kill. A script cannot handle signals."""

SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGKILL, SIGSEGV, SIGPIPE, SIGALRM, SIGTERM = 1, 2, 3, 6, 9, 11, 13, 14, 15
