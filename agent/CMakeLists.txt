# In order: each may use only those before it.
add_subdirectory(shim)
add_subdirectory(os)
add_subdirectory(capture)
add_subdirectory(journal)
add_subdirectory(watchdog)
add_subdirectory(report)
add_subdirectory(supervisor)
add_subdirectory(cli)
