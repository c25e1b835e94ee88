# Stands for the packages that GE finds in the CANN toolkit.
