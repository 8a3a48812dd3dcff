torchdog_library(os
  SOURCES event_loop_linux.cc file.cc file_lock_linux.cc helper_linux.cc keeper_linux.cc
          kept_tree.cc output_linux.cc process_tree_linux.cc procfs_linux.cc system_linux.cc
  USES common
  PRIVATE Boost::headers Threads::Threads)
# Helpers are reaped by the event loop, so nothing needs pidfd_open, which some sandboxes lack.
target_compile_definitions(torchdog_os PRIVATE
  BOOST_PROCESS_USE_STD_FS BOOST_PROCESS_V2_USE_STD_FS BOOST_PROCESS_V2_DISABLE_PIDFD_OPEN)
