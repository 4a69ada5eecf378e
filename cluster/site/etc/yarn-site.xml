<configuration>
  <property><name>yarn.resourcemanager.hostname</name><value>master.site.test</value></property>
  <property><name>yarn.resourcemanager.principal</name><value>hadoop/_HOST@SITE.TEST</value></property>
  <property><name>yarn.resourcemanager.keytab</name><value>@CLUSTER_DIR@/data/keytab</value></property>
  <property><name>yarn.nodemanager.principal</name><value>hadoop/_HOST@SITE.TEST</value></property>
  <property><name>yarn.nodemanager.keytab</name><value>@CLUSTER_DIR@/data/keytab</value></property>
  <property><name>yarn.nodemanager.resource.memory-mb</name><value>6144</value></property>
  <!-- Otherwise Hadoop 3.4 leaves both memory checks to cgroups, though it is not using them. -->
  <property><name>yarn.nodemanager.resource.memory.enforced</name><value>false</value></property>
  <!-- A task's python3 has no packages. -->
  <property><name>yarn.nodemanager.force.path</name><value>@CLUSTER_DIR@/python/bin:/usr/bin:/bin</value></property>
  <property><name>yarn.nodemanager.aux-services</name><value>mapreduce_shuffle</value></property>
  <property><name>yarn.nodemanager.log-dirs</name><value>@CLUSTER_DIR@/data/userlogs</value></property>
  <property><name>yarn.node-attribute.fs-store.root-dir</name><value>file://@CLUSTER_DIR@/data/attributes</value></property>
  <!-- It would refuse a development machine whose disk is nine tenths full. -->
  <property><name>yarn.nodemanager.disk-health-checker.enable</name><value>false</value></property>
  <!-- The rest only shortens waits. A lost worker would be given ten minutes. -->
  <property><name>yarn.nm.liveness-monitor.expiry-interval-ms</name><value>12000</value></property>
  <property><name>yarn.client.nodemanager-connect.max-wait-ms</name><value>2000</value></property>
  <property><name>yarn.client.nodemanager-connect.retry-interval-ms</name><value>1000</value></property>
  <property><name>yarn.resourcemanager.connect.retry-interval.ms</name><value>200</value></property>
  <property><name>yarn.resourcemanager.nodemanagers.heartbeat-interval-ms</name><value>250</value></property>
</configuration>
