const prefix = document.querySelector("meta[name=path-prefix]").content;

/** Give the address of a path of the service, which may run under a prefix. */
export const url = (path) => prefix + path;
