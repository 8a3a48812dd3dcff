torchdog_library(doctor SOURCES doctor.cc host_checks.cc self_test.cc USES supervisor)
torchdog_embed(torchdog_doctor Patients BASE ${CMAKE_CURRENT_SOURCE_DIR} FILES patient.py test_gpu.py)
