# In order: each may use only those before it.
add_subdirectory(store)
add_subdirectory(query)
add_subdirectory(fleet)
add_subdirectory(service)
