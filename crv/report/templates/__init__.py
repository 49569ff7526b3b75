"""The files of the HTML pages. The folder is a package so that a wheel includes them."""
