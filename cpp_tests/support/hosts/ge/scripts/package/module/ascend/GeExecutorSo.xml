<block>
    <file_info>
        <file value="atc"/>
        <file value="libacl_rt.so"/>
        <file value="libom2_executor.so"/>
    </file_info>
</block>
