import site

folders: "list[str]" = [*site.getsitepackages(), site.getusersitepackages()]
print("\n".join(folders))
