set(generated ${PROJECT_BINARY_DIR}/generated)
set(sources "")
file(GLOB protos CONFIGURE_DEPENDS *.proto)
foreach(proto IN LISTS protos)
  cmake_path(GET proto STEM name)
  add_custom_command(
    OUTPUT ${generated}/proto/${name}.pb.cc ${generated}/proto/${name}.pb.h
    COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${generated}
            proto/${name}.proto
    DEPENDS ${name}.proto)
  list(APPEND sources ${generated}/proto/${name}.pb.cc)
  # These few and small messages are not worth the time that optimising them takes. With
  # -O0, the linker could take their slow copies of protobuf's inline functions for everyone.
  if(name MATCHES "api$")
    set_source_files_properties(${generated}/proto/${name}.pb.cc PROPERTIES COMPILE_OPTIONS -O1)
  endif()
endforeach()

torchdog_library(proto SOURCES ${sources} PUBLIC protobuf::libprotobuf)
target_compile_options(torchdog_proto PRIVATE -w)
set_target_properties(torchdog_proto PROPERTIES UNITY_BUILD OFF)  # Its files share static names.
