set(generated ${PROJECT_BINARY_DIR}/generated)
set(sources "")
foreach(name environment gpu_helper gpu_stacks helpers history journal snapshot)
  add_custom_command(
    OUTPUT ${generated}/proto/${name}.pb.cc ${generated}/proto/${name}.pb.h
    COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${generated}
            proto/${name}.proto
    DEPENDS ${name}.proto)
  list(APPEND sources ${generated}/proto/${name}.pb.cc)
endforeach()

torchdog_library(proto SOURCES ${sources} PUBLIC protobuf::libprotobuf)
target_compile_options(torchdog_proto PRIVATE -w)
set_target_properties(torchdog_proto PROPERTIES UNITY_BUILD OFF)  # Its files share static names.
