torchdog_library(service SOURCES service.cc USES fleet triage views)
