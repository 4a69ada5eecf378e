"""Files on the local disk, on HDFS and on S3, behind one interface."""
