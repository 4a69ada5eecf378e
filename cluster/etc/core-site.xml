<configuration>
  <property><name>fs.defaultFS</name><value>hdfs://localhost:8020</value></property>
  <property><name>hadoop.tmp.dir</name><value>${env.CLUSTER_DIR}/data</value></property>
  <!-- The daemons start together, and wait for each other. -->
  <property><name>ipc.client.connect.retry.interval</name><value>200</value></property>
</configuration>
