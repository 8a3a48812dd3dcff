torchdog_library(uplink
  SOURCES client.cc helper_main.cc send_folder.cc uplink.cc upload.cc uploader.cc
  USES journal
  PRIVATE PkgConfig::grpc)
